include: "workflow/Snakefile"


# Snakemake does not look for a default target in an included file.
rule default:
    default_target: True
    input:
        rules.all.input,
