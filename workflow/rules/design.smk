rule make_design:
    input:
        sources=design_sources,
        after=RECORDS,
    output:
        points=f"{RESULTS}/designs/{{design}}.csv",
    log:
        f"{LOGS}/designs/{{design}}.log",
    conda:
        ENVIRONMENT
    params:
        call="designs.write_design",
        spec=lambda w: plan.design(w.design),
    message:
        "Choosing the points of {wildcards.design}"
    script:
        "../scripts/call.py"
