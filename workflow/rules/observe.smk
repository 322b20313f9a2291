rule make_observation:
    input:
        truth=lambda w: datasets([plan.truth_design(w.observation)])[0],
    output:
        observation=f"{RESULTS}/observations/{{observation}}.nc",
    log:
        f"{LOGS}/observations/{{observation}}.log",
    conda:
        ENVIRONMENT
    params:
        call="observations.mocks.write_mock",
        spec=lambda w: plan.observe(w.observation),
    message:
        "Making the observation {wildcards.observation}"
    script:
        "../scripts/call.py"
