rule draw_corner:
    input:
        fits=lambda w: fits(analyses_in(plan.overlays[w.overlay])),
        verdicts=lambda w: verdicts(analyses_in(plan.overlays[w.overlay])),
    output:
        figure=figure("{overlay}", caption="corner"),
    log:
        f"{LOGS}/figures/{{overlay}}.log",
    wildcard_constraints:
        overlay=one_of(plan.overlays),
    localrule: True
    params:
        call="report.corner.draw_corner",
        spec=lambda w: slices.labels(dpi=study.figures.dpi, entries=plan.overlays[w.overlay]),
    message:
        "Drawing {wildcards.overlay}"
    run:
        call_here(params, input, output, log)


rule draw_fit:
    input:
        fit=f"{RESULTS}/chains/{{analysis}}.nc",
    output:
        figure=figure("fit_{analysis}", caption="fit"),
    log:
        f"{LOGS}/figures/fit_{{analysis}}.log",
    localrule: True
    params:
        call="report.fit.draw_fit",
        spec=lambda w: slices.figure(),
    message:
        "Drawing the fit of {wildcards.analysis}"
    run:
        call_here(params, input, output, log)


rule compare_surveys:
    input:
        fits=fits(plan.forecasts()),
    output:
        table=f"{RESULTS}/forecast.csv",
        figure=figure("forecast", caption="forecast"),
    log:
        f"{LOGS}/figures/forecast.log",
    localrule: True
    params:
        call="report.forecast.write_forecast",
        spec=lambda w: slices.forecast(),
    message:
        "Comparing the survey designs"
    run:
        call_here(params, input, output, log)


rule tabulate_constraints:
    input:
        fits=fits(plan.analyses),
        verdicts=verdicts(plan.analyses),
        datasets=datasets(plan.datasets),
    output:
        csv=reported(f"{RESULTS}/summary.csv", "summary", "Constraints"),
        markdown=f"{RESULTS}/summary.md",
        latex=f"{RESULTS}/summary.tex",
    log:
        f"{LOGS}/summary.log",
    localrule: True
    params:
        call="report.tables.write_summary",
        spec=lambda w: slices.labels(limits=study.figures.limits),
    message:
        "Tabulating the constraints"
    run:
        call_here(params, input, output, log)


rule write_page:
    input:
        fits=fits(plan.analyses),
        verdicts=verdicts(plan.analyses),
        datasets=datasets(plan.datasets),
        verification_datasets=datasets(map(verification_design, plan.verified)),
        checks=engine_checks(),
        tables=page_tables(),
        figures=page_figures(),
    output:
        page=f"{RESULTS}/report.html",
    log:
        f"{LOGS}/report.log",
    localrule: True
    params:
        call="report.page.write_page",
        spec=lambda w: slices.page(),
    message:
        "Writing the report"
    run:
        call_here(params, input, output, log)
