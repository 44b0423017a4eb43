"""Commands that say what there is: models, problems and data sets."""

import dataclasses
from typing import Any

import click

import zoo as api
from zoo import datasets, registry
from zoo.cli.flags import ModelCommand
from zoo.cli.group import (
    chosen_model,
    json_flag,
    zoo,
)
from zoo.cli.printing import as_json, notice
from zoo.cli.views import View
from zoo.errors import unknown


@zoo.command("list")
@click.option("--tag", help="List only the models that have this tag, such as text.")
@json_flag
def list_models(*, tag: str | None, json: bool) -> None:
    """List the models."""
    infos = [registry.model_class(name).info for name in registry.names()]
    tags = sorted({name for info in infos for name in info.tags})
    if tag and tag.lower() not in tags:
        raise unknown("tag", tag, tags)
    rows = [
        {"name": info.name, "summary": info.summary, "tags": info.tags}
        for info in infos
        if not tag or tag.lower() in info.tags
    ]
    View(json=json).listing(rows, ["name", "summary", "tags"])


@zoo.command(cls=ModelCommand)
@click.argument("model")
@json_flag
def show(*, model: str, json: bool, **flags: Any) -> None:
    """Describe a model: its story, options, samplers, oracle and graph."""
    chosen = chosen_model(model, flags)
    graph = chosen.build().str_repr() if chosen.info.default_data else ""
    View(json=json).model(chosen, graph)


@zoo.command()
@click.option("--tag", help="List only the problems that have this tag, such as funnel.")
@json_flag
def problems(*, tag: str | None, json: bool) -> None:
    """List problems with exact answers, on which to test a sampler."""
    rows = [
        {"name": each.name, "model": each.model.info.name, "summary": each.summary}
        | {"tags": each.tags, "options": each.model.changed_options()}
        for each in api.problems(tag)
    ]
    View(json=json).listing(rows, ["name", "summary", "tags"])


@zoo.group("data")
def data_sets() -> None:
    """List or download data sets."""


@data_sets.command("list")
@json_flag
def list_data(*, json: bool) -> None:
    """List the data sets."""
    rows = [_described(dataset) for dataset in datasets.catalogue().values()]
    View(json=json).listing(rows, ["name", "summary", "licence", "present"])


@data_sets.command("get")
@click.argument("name")
@json_flag
def get_data(*, name: str, json: bool) -> None:
    """Print where a data set is, downloading it if need be."""
    dataset = datasets.get(name)
    location = dataset.fetch()
    if json:
        as_json(_described(dataset))
    else:
        notice(f"{dataset.origin} Licence: {dataset.licence}.")
        print(location)


def _described(dataset: datasets.DataSet) -> dict[str, Any]:
    where = {"path": str(dataset.location), "present": dataset.is_present()}
    return dataclasses.asdict(dataset) | where
