"""Writes the sample files that are missing, or those that are named, with their expected outputs."""

import json

import click

from margrave import save
from tests.io.saved.samples import CURRENT_FILES, FILES, all_samples


@click.command()
@click.argument("names", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Write them all again. Never do so to released files.")
def main(names, everything):
    samples = all_samples()
    CURRENT_FILES.mkdir(exist_ok=True)
    for name in names or [name for name in samples if everything or not any(FILES.rglob(f"{name}.margrave"))]:
        model = samples[name].fit()
        save(model, CURRENT_FILES / f"{name}.margrave")
        outputs = {key: values.tolist() for key, values in samples[name].outputs(model).items()}
        (CURRENT_FILES / f"{name}.json").write_text(json.dumps(outputs) + "\n", "utf-8")
        click.echo(name)


main()
