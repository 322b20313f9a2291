"""A rule is one library call: its named inputs, named outputs and the keys of `params.spec` are the arguments."""

from emupost.jobs import run_job

run_job(
    snakemake.params.call,
    snakemake.params.spec,
    files=dict(snakemake.input.items()) | dict(snakemake.output.items()),
    threads=snakemake.threads,
    log=snakemake.log[0],
)
