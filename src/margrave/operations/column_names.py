"""What users call the columns that reach an SVM."""

from contextlib import suppress

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from margrave.workflows.auto.model import AutoModel
from margrave.workflows.parts import Parts
from margrave.workflows.tables.profile import encoded_names


def keeps_columns(parts: Parts) -> bool:
    """Whether each column that reaches the SVM stands for one of the user's, as far as any workflow goes."""
    workflow = parts.workflow
    return workflow is None or (isinstance(workflow, AutoModel) and any(workflow.schema_.used.values()))


def has_words(parts: Parts) -> bool:
    """Whether the names of some encoded columns are words from the user's texts."""
    if parts.workflow is not None:
        return bool(parts.workflow.schema_.used["text"])
    steps = (inner for step in parts.preprocessors for inner in (step, *step.get_params().values()))
    return any(isinstance(step, CountVectorizer) for step in steps)


def encoded_columns(parts: Parts) -> tuple[list[str], list[str]]:
    """For each column that reaches the SVM: its name, and that of the user's column from which it comes."""
    width, workflow = parts.svm.n_features_in_, parts.workflow
    if workflow is not None and keeps_columns(parts):
        found = encoded_names(workflow.schema_, workflow.encoding_)
        return [name for name, _ in found], [source for _, source in found]
    names = None
    for wrapper in parts.wrappers if workflow is None else ():
        if isinstance(wrapper, Pipeline) and len(wrapper) > 1:
            given, names = names, None
            with suppress(AttributeError):  # Not every step can name its output.
                names = wrapper[:-1].get_feature_names_out(given)
    names = getattr(parts.svm, "feature_names_in_", names)
    names = [f"x{at}" for at in range(width)] if names is None else [*map(str, names)]
    return names, names
