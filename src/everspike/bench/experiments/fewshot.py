"""Learn classes from a few examples, increment by increment, beside published methods."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from everspike.bench.datasets import protocols
from everspike.bench.fewshot import networks, plots, recorded
from everspike.bench.fewshot import tables as made
from everspike.bench.fewshot.comparison import Entrant, Terms, entrants
from everspike.bench.fewshot.trials import Trials
from everspike.bench.report import Plot, Result, Table
from everspike.bench.store import Store
from everspike.errors import InputError
from everspike.progress import log
from everspike.training import Recipe, methods, plugins
from everspike.training.recipe import DEFAULT_MINUTES

SELECTORS = "method", "draws", "ablation", "validation", "gain", "device"
SHOT_COUNTS = 1, 2, 5, 10, 20, 50

tables, summary = made.main, recorded.summary


def measure(
    store: Store,
    dataset: Annotated[
        str, Argument(metavar="DATASET", help="A protocol such as cifar100, or folder.")
    ],
    data: Annotated[Path, Option(help="The folder that holds the data, or should receive it.")],
    splits: Annotated[Path | None, Option(help="The folder of the standard lists.")] = None,
    method: Annotated[
        list[str] | None,
        Option(
            help="A name, module:Class, or all. a+b is b's increment on a's network. Repeat for "
            "several.  [default: whitened]"
        ),
    ] = None,
    preset: Annotated[str | None, Option(help="paper: SAFA-SNN's own recipe.")] = None,
    backbone: Annotated[str | None, Option(help="As for train.")] = None,
    neuron: Annotated[str | None, Option(help="As for train, for every method.")] = None,
    minutes: Annotated[float | None, Option(help="For each network.  [default: 10]")] = None,
    epochs: Annotated[int | None, Option(help="For each network, in place of --minutes.")] = None,
    batch_size: Annotated[int | None, Option(help="As for train.")] = None,
    seed: Annotated[int, Option(help="For the networks and the drawn shots.")] = 0,
    draws: Annotated[int, Option(help="Draws of shots.")] = 5,
    ablation: Annotated[
        bool, Option("--ablation", help="Switch a method's parts off, and try 1 to 50 shots.")
    ] = False,
    validation: Annotated[
        bool, Option("--validation", help="Use base training data alone, to choose settings.")
    ] = False,
    gain: Annotated[
        bool, Option(help="Choose each method's gain and rate on a second, validation network.")
    ] = True,
    device: Annotated[str, Option(help="As for train.")] = "auto",
) -> Result:
    if draws < 1:
        raise InputError("it takes at least one draw of shots")
    names = "backbone", "neuron", "minutes", "epochs", "batch_size", "seed"
    asked = zip(names, (backbone, neuron, minutes, epochs, batch_size, seed), strict=True)
    terms = Terms(dataset, preset, {name: value for name, value in asked if value is not None})
    field = entrants(method or ["safa" if preset or ablation else methods.DEFAULT], backbone)
    runs = _Runs(store, terms, protocols.load(dataset, data, splits, seed), draws, device)
    protocol = runs.protocol(validation)
    for stage, classes, examples, _, tested, shown in protocol.summary()[1:]:
        log.info(
            f"Increment {stage}: {classes} classes ({shown}), {examples} examples, {tested} tests."
        )

    # Entrants that share a network follow one another, so that it is loaded once.
    order = sorted(field, key=lambda entrant: entrant.network)
    gain = gain and len(runs.protocol(False).base) > 2
    chosen = {each.name: runs.validated(each) for each in order if gain}
    counts = [count for count in SHOT_COUNTS if count <= protocol.most_shots and ablation]
    found, shots, ablations = {}, {}, {}
    for each in order:
        given = chosen[each.name]["gain"] if gain else None
        paced = each.at(chosen[each.name]["pace"]) if gain else each
        found[each.name] = runs.once("every_increment", paced, validation, gain=given)
        found[each.name] |= {"validation": chosen[each.name]} if gain else {}
        runs.publish(each, validation)
        if each is not field[0]:
            del found[each.name]["confusion"]
        shots[each.name] = {
            n: runs.once("last_increment", paced, validation, shots=n) for n in counts
        }
        if ablation and each.method.parts and "+" not in each.name:
            ablations[each.name] = runs.ablation(each, validation)
    settings = {"shots": protocol.shots, "standard_lists": protocol.listed}
    return {
        "settings": settings | {"recipe": terms.recipe(protocol).record()},
        "classes": [len(protocol.base), *map(len, protocol.increments)],
        "protocol": protocol.summary(),
        "methods": {each.name: {"title": each.title, **found[each.name]} for each in field},
        "ablation": ablations,
        "shots": {each.name: shots[each.name] for each in field if counts},
    }


def details(result: Result) -> list[Table | Plot]:
    return [*plots.plots(result), *made.details(result)]


class _Runs:
    def __init__(
        self, store: Store, terms: Terms, protocol: protocols.Protocol, draws: int, device: str
    ) -> None:
        self.store, self.terms, self.draws, self.device = store, terms, draws, device
        self.protocol = lru_cache(lambda held: protocols.held_out(protocol) if held else protocol)
        self.trials = lru_cache(maxsize=1)(self._trials)

    def once(self, trial: str, entrant: Entrant, validation: bool, **given: Any) -> Any:
        """What that method of `Trials` returns."""
        recipe = replace(self.recipe(entrant, validation), **entrant.training)

        def compute(**_: Any) -> Any:
            trials = self.trials(recipe, validation)
            log.info(f"Measuring {entrant.title}.")
            method = entrant.method(trials.stage, {**recipe.record(), **entrant.increment})
            figures = getattr(trials, trial)(method, **given)
            if trial == "every_increment":
                return {"training": trials.stage.model.state.training, **figures}
            return figures

        code = plugins.files([*entrant.name.split("+"), *recipe.record().values()])
        key = [entrant.name, entrant.training, entrant.increment, validation, self.draws, given]
        return self.store.once(trial, compute, key=key, code=code)

    def recipe(self, entrant: Entrant, validation: bool) -> Recipe:
        """A validation network has fewer samples, and as much less time: the same epochs."""
        recipe = self.terms.recipe(self.protocol(validation), entrant.network)
        if recipe.epochs or not validation:
            return recipe
        own, whole = (sum(map(len, self.protocol(held).base.values())) for held in (True, False))
        return replace(recipe, minutes=max((recipe.minutes or DEFAULT_MINUTES) * own / whole, 0.01))

    def validated(self, entrant: Entrant) -> Result:
        """The pace and the gain with the best harmonic mean on held-out base classes."""
        tried = [
            {"pace": pace, **self.once("best_gain", entrant.at(pace), True)}
            for pace in entrant.method.paces
        ]
        return max(tried, key=lambda run: sum(run["gained"]["harmonic_mean"]))

    def ablation(self, entrant: Entrant, validation: bool) -> Result:
        variants = sorted(entrant.ablated().items(), key=lambda item: [*item[1].training])
        shots = self.protocol(validation).shots
        rows = [
            {"on": on, **self.once("last_increment", variant, validation, shots=shots)}
            for on, variant in variants
        ]
        return {"parts": [part.title for part in entrant.method.parts], "rows": rows}

    def _trials(self, recipe: Recipe, validation: bool) -> Trials:
        protocol = self.protocol(validation)
        path = networks.path_of(self.store, recipe, protocol)
        return Trials(protocol, networks.obtain(path, recipe, protocol, self.device), self.draws)

    def publish(self, entrant: Entrant, validation: bool) -> None:
        recipe = self.recipe(entrant, validation)
        if recipe.objective.spiking:
            path = networks.path_of(self.store, recipe, self.protocol(validation))
            networks.copy_out(path, self.store.out, entrant.network)
