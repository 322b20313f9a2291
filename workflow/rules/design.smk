rule make_design:
    input:
        sources=lambda w: designs(plan.extended_designs(w.design)),
        after=RECORDS,
    output:
        points=f"{RESULTS}/designs/{{design}}.csv",
    log:
        f"{LOGS}/designs/{{design}}.log",
    wildcard_constraints:
        design=one_of(
            name for name, design in plan.designs.items() if design.kind != "posterior" and name not in plan.finished
        ),
    localrule: True
    params:
        call="designs.write_design",
        spec=lambda w: slices.design(w.design),
    message:
        "Choosing the points of {wildcards.design}"
    run:
        call_here(params, input, output, log)


rule draw_from_chain:
    input:
        fit=lambda w: fits([plan.designs[w.design].analysis])[0],
    output:
        points=f"{RESULTS}/designs/{{design}}.csv",
    log:
        f"{LOGS}/designs/{{design}}.log",
    wildcard_constraints:
        design=one_of(plan.posterior_designs(reading_chains=True)),
    localrule: True
    params:
        call="inference.draws.draw_from_chain",
        spec=lambda w: slices.design(w.design),
    message:
        "Drawing {wildcards.design} from a chain"
    run:
        call_here(params, input, output, log)


rule draw_tempered:
    input:
        unpack(lambda w: posterior_files(plan.designs[w.design].analysis)),
    output:
        points=f"{RESULTS}/designs/{{design}}.csv",
    log:
        f"{LOGS}/designs/{{design}}.log",
    wildcard_constraints:
        design=one_of(plan.posterior_designs(reading_chains=False)),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(),
    params:
        call="inference.tempering.draw_tempered",
        spec=lambda w: slices.with_draws(w.design),
    message:
        "Drawing {wildcards.design} from a tempered posterior"
    script:
        "../scripts/call.py"
