rule draw_corner:
    input:
        chains=lambda w: chains([w.analysis]),
        fits=lambda w: chains([w.analysis], "nc"),
    output:
        figure=figure("corner_{analysis}"),
    log:
        f"{LOGS}/figures/corner_{{analysis}}.log",
    conda:
        ENVIRONMENT
    params:
        call="report.corner.draw_corner",
        spec=lambda w: plan.corner(),
    message:
        "Drawing the corner plot of {wildcards.analysis}"
    script:
        "../scripts/call.py"


rule draw_overlay:
    input:
        chains=chains(plan.overlaid()),
        fits=chains(plan.overlaid(), "nc"),
    output:
        figure=figure("corner"),
    log:
        f"{LOGS}/figures/corner.log",
    conda:
        ENVIRONMENT
    params:
        call="report.corner.draw_corner",
        spec=lambda w: plan.corner(),
    message:
        "Drawing the overlaid corner plot"
    script:
        "../scripts/call.py"


rule draw_fit:
    input:
        fit=rules.sample_posterior.output.fit,
    output:
        figure=figure("fit_{analysis}"),
    log:
        f"{LOGS}/figures/fit_{{analysis}}.log",
    conda:
        ENVIRONMENT
    params:
        call="report.fit.draw_fit",
        spec=lambda w: plan.figure(),
    message:
        "Drawing the fit of {wildcards.analysis}"
    script:
        "../scripts/call.py"


rule tabulate_constraints:
    input:
        fits=expand(rules.sample_posterior.output.fit, analysis=study.analyses),
        datasets=datasets(sorted(study.designs)),
    output:
        csv=f"{RESULTS}/summary.csv",
        markdown=f"{RESULTS}/summary.md",
        latex=f"{RESULTS}/summary.tex",
    log:
        f"{LOGS}/summary.log",
    conda:
        ENVIRONMENT
    params:
        call="report.tables.write_summary",
        spec=lambda w: plan.labels(),
    message:
        "Tabulating the constraints"
    script:
        "../scripts/call.py"
