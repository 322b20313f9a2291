rule prepare_simulator:
    input:
        after=RECORDS,
    output:
        description=f"{RESULTS}/simulator.json",
    log:
        f"{LOGS}/simulator.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(lambda w: needs.preparation(plan)),
    params:
        call="simulation.prepare_simulator",
        spec=lambda w: slices.prepare(),
    message:
        "Preparing the simulator"
    script:
        "../scripts/call.py"


rule simulate_batch:
    input:
        description=rules.prepare_simulator.output.description,
        points=f"{RESULTS}/designs/{{design}}.csv",
        after=lambda w: [] if w.design == ENDS else simulator_checks(),
    output:
        receipt=f"{RESULTS}/batches/{{design}}/z{{z}}/{{batch}}.json",
    log:
        f"{LOGS}/batches/{{design}}/z{{z}}/{{batch}}.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **resources_for(lambda w: needs.batch(plan, w.design)),
        **needs.placement(plan),
    params:
        call="simulation.simulate_batch",
        spec=lambda w: slices.simulate(w.design, w.z, w.batch),
    message:
        "Simulating {wildcards.design} at z = {wildcards.z}, batch {wildcards.batch}"
    script:
        "../scripts/call.py"


rule check_effects:
    input:
        description=rules.prepare_simulator.output.description,
        points=f"{RESULTS}/designs/{ENDS}.csv",
        after=lambda w: receipts(ENDS),
    output:
        verdict=f"{RESULTS}/checks/effects.txt",
    log:
        f"{LOGS}/checks/effects.log",
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        **resources_for(lambda w: needs.simulation(plan, 2)),
        **needs.placement(plan),
    params:
        call="effects.check_effects",
        spec=lambda w: slices.effects(),
    message:
        "Checking that each parameter has an effect"
    script:
        "../scripts/call.py"


rule check_engine:
    input:
        description=rules.prepare_simulator.output.description,
        points=f"{RESULTS}/designs/{ENGINE_POINTS}.csv",
    output:
        verdict=f"{RESULTS}/checks/engine_z{{z}}.json",
    log:
        f"{LOGS}/checks/engine_z{{z}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        **resources_for(lambda w: needs.Needs(2 * needs.simulation(plan, 1).megabytes, 3600)),
    params:
        call="simulators.fast21cm.engine_check.check_engine",
        spec=lambda w: slices.engine(w.z),
    message:
        "Comparing the fast engine with 21cmFAST at z = {wildcards.z}"
    script:
        "../scripts/call.py"


rule gather_dataset:
    input:
        description=rules.prepare_simulator.output.description,
        points=f"{RESULTS}/designs/{{design}}.csv",
        receipts=lambda w: receipts(w.design),
        after=engine_checks(),
    output:
        dataset=f"{RESULTS}/datasets/{{design}}.nc",
    log:
        f"{LOGS}/datasets/{{design}}.log",
    wildcard_constraints:
        design=one_of(plan.designs.keys() - plan.finished.keys()),
    localrule: True
    params:
        call="gathering.gather_dataset",
        spec=lambda w: slices.gather(w.design),
    message:
        "Gathering {wildcards.design}"
    run:
        call_here(params, input, output, log)


rule tabulate_failures:
    input:
        datasets=datasets(plan.datasets),
    output:
        table=f"{RESULTS}/failures.csv",
    log:
        f"{LOGS}/failures.log",
    localrule: True
    params:
        call="failures.write_failures",
        spec=lambda w: slices.nothing(),
    message:
        "Listing the failed runs"
    run:
        call_here(params, input, output, log)
