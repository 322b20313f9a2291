rule sample_posterior:
    input:
        models=lambda w: models(study.analyses[w.analysis].emulator),
        validation=lambda w: f"{RESULTS}/validation/{study.analyses[w.analysis].emulator}.nc",
        observations=lambda w: expand(rules.make_observation.output, observation=study.analyses[w.analysis].observation),
    output:
        chain=f"{RESULTS}/chains/{{analysis}}.txt",
        ranges=f"{RESULTS}/chains/{{analysis}}.ranges",
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
    log:
        f"{LOGS}/chains/{{analysis}}.log",
    conda:
        ENVIRONMENT
    params:
        call="inference.analysis.sample_analysis",
        spec=lambda w: plan.sample(w.analysis),
    message:
        "Sampling {wildcards.analysis}"
    script:
        "../scripts/call.py"


rule name_parameters:
    input:
        fit=rules.sample_posterior.output.fit,
    output:
        paramnames=f"{RESULTS}/chains/{{analysis}}.paramnames",
    log:
        f"{LOGS}/chains/{{analysis}}.paramnames.log",
    conda:
        ENVIRONMENT
    params:
        call="inference.chains.write_parameter_names",
        spec=lambda w: plan.labels(),
    message:
        "Labelling the chain of {wildcards.analysis}"
    script:
        "../scripts/call.py"
