rule sample_emulated:
    input:
        unpack(lambda w: posterior_files(w.analysis)),
    output:
        chain=f"{RESULTS}/chains/{{analysis}}.txt",
        ranges=f"{RESULTS}/chains/{{analysis}}.ranges",
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
    log:
        f"{LOGS}/chains/{{analysis}}.log",
    wildcard_constraints:
        analysis=one_of(name for name, analysis in study.analyses.items() if not analysis.is_exact),
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(),
    params:
        call="inference.analysis.sample_emulated",
        spec=lambda w: slices.sample(w.analysis),
    message:
        "Sampling {wildcards.analysis}"
    script:
        "../scripts/call.py"


rule sample_simulated:
    input:
        description=rules.prepare_simulator.output.description,
        observations=lambda w: observations(study.analyses[w.analysis].observation),
        after=simulator_checks() + engine_checks(),
    output:
        chain=f"{RESULTS}/chains/{{analysis}}.txt",
        ranges=f"{RESULTS}/chains/{{analysis}}.ranges",
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
    log:
        f"{LOGS}/chains/{{analysis}}.log",
    wildcard_constraints:
        analysis=one_of(name for name, analysis in study.analyses.items() if analysis.is_exact),
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        **resources_for(lambda w: needs.Needs(8 * needs.simulation(plan, 1).megabytes, 12 * 3600)),
    params:
        call="inference.analysis.sample_simulated",
        spec=lambda w: slices.sample(w.analysis),
    message:
        "Sampling {wildcards.analysis} with the simulator"
    script:
        "../scripts/call.py"


rule name_parameters:
    input:
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
    output:
        paramnames=f"{RESULTS}/chains/{{analysis}}.paramnames",
    log:
        f"{LOGS}/chains/{{analysis}}.paramnames.log",
    localrule: True
    params:
        call="inference.chains.write_parameter_names",
        spec=lambda w: slices.labels(),
    message:
        "Labelling the chain of {wildcards.analysis}"
    run:
        call_here(params, input, output, log)


rule tabulate_evidence:
    input:
        fits=fits(NESTED),
    output:
        evidence=f"{RESULTS}/evidence.csv",
        bayes_factors=f"{RESULTS}/bayes_factors.csv",
    log:
        f"{LOGS}/evidence.log",
    localrule: True
    params:
        call="report.evidence.write_evidence",
        spec=lambda w: slices.nothing(),
    message:
        "Tabulating the evidence"
    run:
        call_here(params, input, output, log)
