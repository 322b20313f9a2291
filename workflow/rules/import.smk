rule import_runs:
    input:
        description=[rules.prepare_simulator.output.description] if study.simulator else [],
        after=RECORDS,
    output:
        points=f"{RESULTS}/designs/{{design}}.csv",
        dataset=f"{RESULTS}/datasets/{{design}}.nc",
    log:
        f"{LOGS}/datasets/{{design}}.log",
    wildcard_constraints:
        design=one_of(plan.finished),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(lambda w: needs.Needs(megabytes=8000)),
    params:
        call="tables.imports.import_runs",
        spec=lambda w: slices.import_runs(w.design),
    message:
        "Importing the finished runs of {wildcards.design}"
    script:
        "../scripts/call.py"
