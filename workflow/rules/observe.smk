rule make_observation:
    input:
        truth=lambda w: datasets(plan.truth_designs(w.observation)),
        after=RECORDS,
    output:
        observation=f"{RESULTS}/observations/{{observation}}.nc",
    log:
        f"{LOGS}/observations/{{observation}}.log",
    localrule: True
    params:
        call="observations.observe.write_observation",
        spec=lambda w: slices.observe(w.observation),
    message:
        "Making the observation {wildcards.observation}"
    run:
        call_here(params, input, output, log)
