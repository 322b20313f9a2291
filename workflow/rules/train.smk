rule train_emulator:
    input:
        datasets=lambda w: datasets(study.emulators[w.emulator].training_designs),
    output:
        model=f"{RESULTS}/emulators/{{emulator}}/z{{z}}.nc",
    log:
        f"{LOGS}/emulators/{{emulator}}/z{{z}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(lambda w: needs.emulator(plan, w.emulator)),
    params:
        call="emulators.training.train_emulator",
        spec=lambda w: slices.train(w.emulator, w.z),
    message:
        "Training {wildcards.emulator} at z = {wildcards.z}"
    script:
        "../scripts/call.py"


rule validate_emulator:
    input:
        datasets=lambda w: datasets(study.emulators[w.emulator].designs),
        models=lambda w: models(w.emulator),
    output:
        validation=f"{RESULTS}/validation/{{emulator}}.nc",
    log:
        f"{LOGS}/validation/{{emulator}}.log",
    localrule: True
    params:
        call="validation.error_model.validate_emulator",
        spec=lambda w: slices.validate(w.emulator),
    message:
        "Validating {wildcards.emulator}"
    run:
        call_here(params, input, output, log)


rule tabulate_accuracy:
    input:
        validations=expand(rules.validate_emulator.output, emulator=plan.emulators),
    output:
        spectrum=f"{RESULTS}/accuracy.csv",
        other_outputs=f"{RESULTS}/accuracy_other_outputs.csv",
    log:
        f"{LOGS}/accuracy.log",
    localrule: True
    params:
        call="validation.accuracy.write_accuracy",
        spec=lambda w: slices.nothing(),
    message:
        "Tabulating the emulators' accuracy"
    run:
        call_here(params, input, output, log)


rule report_validation:
    input:
        validation=rules.validate_emulator.output.validation,
    output:
        statements=f"{RESULTS}/validation/{{emulator}}.assumptions.csv",
        bins=f"{RESULTS}/validation/{{emulator}}.bins.csv",
        figures=figure(
            "validation/{emulator}_residuals",
            "validation/{emulator}_space",
            caption="validation",
            category="Emulators",
        ),
    log:
        f"{LOGS}/figures/validation/{{emulator}}.log",
    localrule: True
    params:
        call="report.validation.report_validation",
        spec=lambda w: slices.drawing(),
    message:
        "Testing the error of {wildcards.emulator}"
    run:
        call_here(params, input, output, log)
