# No default-resources here: they would replace those of --profile whole.
scheduler: greedy  # the default scheduler stalls on thousands of jobs
rerun-incomplete: true
quiet: [reason, host]
