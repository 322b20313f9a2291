rule retrain:
    input:
        train=f"{RESULTS}/datasets/{{design}}.nc",
        test=lambda w: datasets([plan.test_design(w.experiment)])[0],
    output:
        predictions=f"{RESULTS}/experiments/{{experiment}}/{{design}}/{{variant}}.nc",
    log:
        f"{LOGS}/experiments/{{experiment}}/{{design}}/{{variant}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(lambda w: needs.training(plan, [w.design], study.experiments[w.experiment].repeats)),
    params:
        call="validation.retraining.retrain",
        spec=lambda w: slices.retrain(w.experiment, w.variant),
    message:
        "Retraining on {wildcards.design} for {wildcards.experiment}, variant {wildcards.variant}"
    script:
        "../scripts/call.py"


rule report_experiment:
    input:
        parts=experiment_parts,
    output:
        table=f"{RESULTS}/experiments/{{experiment}}.csv",
        figure=figure("experiments/{experiment}", caption="experiment", category="Emulators"),
    log:
        f"{LOGS}/experiments/{{experiment}}.log",
    localrule: True
    params:
        call="report.experiments.report_experiment",
        spec=lambda w: slices.drawing(experiment=study.experiments[w.experiment]),
    message:
        "Reporting the experiment {wildcards.experiment}"
    run:
        call_here(params, input, output, log)
