"""The species that a model does worst on."""

from collections.abc import Sequence
from pathlib import Path

from earbird.analysis.model import load_model
from earbird.catalogue.reading import read_catalogue
from earbird.catalogue.recordings import Catalogue, Recording
from earbird.errors import UsageError
from earbird.evaluation.judged import judge
from earbird.evaluation.scores import score_model, whole_examples
from earbird.evaluation.species import hardest_first, species_results
from earbird.labels import LabelIndex
from earbird.models.installed import RUN_SPLIT, find_model
from earbird.progress import Listener
from earbird.storage import StrPath


def hardest_species(catalogue: Catalogue, model: StrPath | None, count: int, listener: Listener) -> list[str]:
    """The catalogue's species with the lowest accuracy on validation recordings. Tests play no part."""
    loaded, examples = load_model(model), whole_examples(_validation(catalogue, find_model(model), listener))
    scores = score_model(loaded, list(examples.values()), listener)
    examples = {key: each for key, each in examples.items() if key in scores.rows}
    judged = judge(scores, examples, range(len(loaded.labels)), catalogue.labels)
    index = LabelIndex(loaded.labels)
    own = {
        loaded.labels[at].id: each.id for each in catalogue.labels if (at := index.match(each)) is not None
    }
    ranked = [each.scientific_name for each in hardest_first(species_results(judged, loaded.labels, {}))]
    if len(names := [own[name] for name in ranked if name in own]) < count:
        raise UsageError(f"{count} species are asked for, but {loaded.name} could be judged on {len(names)}")
    return names[:count]


def _validation(catalogue: Catalogue, model: Path, listener: Listener) -> Sequence[Recording]:
    usable = [each for each in catalogue.recordings if each.split != "test"]
    held = {each.path for each in usable if each.split == "validation"}
    if not held and (split := model.with_name(RUN_SPLIT)).is_file():
        held = {each.path for each in read_catalogue([split]).recordings if each.split == "validation"}
    if validation := [each for each in usable if each.path in held]:
        return validation
    listener.notice("No recording is marked validation, so all outside the test split rank the species")
    return usable
