usage:
  mandatory-flags:
    desc: Install the emupost package beside Snakemake first. The workflow reads its study file with it.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
