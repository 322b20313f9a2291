rule verify_posterior:
    input:
        unpack(lambda w: posterior_files(w.analysis)),
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
        prior_wide=lambda w: f"{RESULTS}/validation/{plan.as_written.analyses[w.analysis].emulator}.nc",
        dataset=lambda w: datasets([verification_design(w.analysis)])[0],
    output:
        verdict=f"{RESULTS}/verification/{{analysis}}.json",
    log:
        f"{LOGS}/verification/{{analysis}}.log",
    localrule: True
    params:
        call="inference.verification.verify_analysis",
        spec=lambda w: slices.with_draws(verification_design(w.analysis)),
    message:
        "Verifying {wildcards.analysis}"
    run:
        call_here(params, input, output, log)


rule tabulate_verdicts:
    input:
        fits=fits(plan.analyses),
        verdicts=verdicts(plan.analyses),
    output:
        table=f"{RESULTS}/verification.csv",
        reweighted=f"{RESULTS}/reweighted.csv",
    log:
        f"{LOGS}/verification.log",
    localrule: True
    params:
        call="report.verification.write_verification",
        spec=lambda w: slices.nothing(),
    message:
        "Tabulating the verdicts"
    run:
        call_here(params, input, output, log)


rule test_coverage:
    input:
        unpack(lambda w: posterior_files(w.analysis)),
    output:
        table=f"{RESULTS}/coverage/{{analysis}}.csv",
        figure=figure("coverage_{analysis}", caption="coverage"),
    log:
        f"{LOGS}/coverage/{{analysis}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(),
    params:
        call="report.coverage.write_coverage",
        spec=lambda w: slices.coverage(w.analysis),
    message:
        "Testing the coverage of {wildcards.analysis}"
    script:
        "../scripts/call.py"
