"""Writing an ONNX graph as if it were array code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, compose, helper, numpy_helper

# The first operator set that has RegexFullMatch.
OPSET = 20
OUTPUTS = "label", "probabilities", "scores", "prediction"
# An ONNX file is one protocol buffer, which holds less than 2 GiB.
LARGEST = 2**31 - 2**24
DOUBLE = TensorProto.DOUBLE
INT64 = TensorProto.INT64
BOOL = TensorProto.BOOL
STRING = TensorProto.STRING


def refusal(part: str, remedy: str = "Use margrave.save") -> ValueError:
    return ValueError(f"{part} cannot be exported to ONNX. {remedy}.")


def input_names(columns: Iterable[str]) -> list[str]:
    """The columns' names, with `_` added to any that an output has."""
    names, taken = list(columns), {"", *OUTPUTS}
    known = set(names)
    for at, original in enumerate(names):
        while names[at] in taken or (names[at] != original and names[at] in known):
            names[at] += "_"
        taken.add(names[at])
    return names


def _operator(name: str, reflected: bool = False) -> Callable[["Value", Any], "Value"]:
    return lambda self, other: self.graph.node(name, *((other, self) if reflected else (self, other)))


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor. Arithmetic adds nodes, as does an operator called as a method: `x.Exp()`, `x.Gather(at, axis=1)`."""

    graph: "Graph"
    name: str

    __array_ufunc__ = None  # So that `array - value` comes here.
    __add__, __sub__, __mul__, __truediv__, __matmul__ = map(_operator, ("Add", "Sub", "Mul", "Div", "MatMul"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(name, True) for name in ("Add", "Sub", "Mul", "Div"))
    __lt__, __gt__, __ge__ = map(_operator, ("Less", "Greater", "GreaterOrEqual"))

    def __getattr__(self, operator: str) -> Callable[..., Any]:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *others, **attributes: self.graph.node(operator, self, *others, **attributes)

    def floats(self) -> "Value":
        return self.Cast(to=DOUBLE)

    def total(self, axis: int = 1) -> "Value":
        """The sum along an axis, which stays with length 1."""
        return self.ReduceSum([axis])


def _described(value: Value, kind: int) -> ValueInfoProto:
    """In a body, floats have any shape. The rest are a Loop's counter and condition, which are scalars."""
    return helper.make_tensor_value_info(value.name, kind, None if kind == DOUBLE else [])


@dataclass
class Graph:
    """Nodes go to the innermost body that is being written. Constants belong to the whole graph."""

    # The version of each set of operators in use, by domain.
    opsets: dict[str, int] = field(default_factory=lambda: {"": OPSET})
    # The functions that embedded models call.
    functions: list[Any] = field(default_factory=list)
    _bodies: list[list[Any]] = field(default_factory=lambda: [[]])
    _constants: list[Any] = field(default_factory=list)
    _inputs: list[ValueInfoProto] = field(default_factory=list)
    _outputs: list[ValueInfoProto] = field(default_factory=list)
    _numbers: Iterator[int] = field(default_factory=count)
    _bytes: int = 0

    def _fresh(self) -> Value:
        return Value(self, f"margrave/{next(self._numbers)}")

    def input(self, name: str, kind: int, *shape: int) -> Value:
        """An input with any number of rows, each of this shape."""
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))
        return Value(self, name)

    def order_inputs(self, names: Sequence[str]) -> None:
        declared = {one.name: one for one in self._inputs}
        self._inputs = [declared[name] for name in names if name in declared]

    def output(self, name: str, value: Value, kind: int, *shape: int) -> None:
        self._bodies[-1].append(helper.make_node("Identity", [value.name], [name], self._fresh().name))
        self._outputs.append(helper.make_tensor_value_info(name, kind, ["rows", *shape]))

    def check_room(self, size: int) -> None:
        """Refuse `size` more bytes of constants, if the file could not hold them."""
        if self._bytes + size > LARGEST:
            raise refusal("A model of more than 2 GB", "Shrink it with margrave.compress or n_landmarks")

    def constant(self, content: Any) -> Value:
        """Floats become float64, and integers int64."""
        array, value = np.asarray(content), self._fresh()
        array = array.astype({"f": np.float64, "i": np.int64, "u": np.int64}.get(array.dtype.kind, array.dtype))
        self.check_room(array.nbytes)
        self._bytes += array.nbytes
        self._constants.append(numpy_helper.from_array(array, value.name))
        return value

    def node(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """The operator's result, or a list if it has several. An input that is no `Value` becomes a constant."""
        names = [(one if isinstance(one, Value) else self.constant(one)).name for one in inputs]
        results = [self._fresh() for _ in range(outputs)]
        # ONNX Runtime 1.18 to 1.21 refuse a graph whose optimised nodes get clashing names, as unnamed ones do.
        name = f"{results[0].name}/{operator}"
        self._bodies[-1].append(helper.make_node(operator, names, [one.name for one in results], name, **attributes))
        return results[0] if outputs == 1 else results

    def embedded(self, model: ModelProto, inputs: Sequence[Value]) -> Value:
        """The last output of another model on these inputs."""
        other = compose.add_prefix_graph(model.graph, f"{self._fresh().name}/")
        for opset in model.opset_import:
            self.opsets[opset.domain] = max(opset.version, self.opsets.get(opset.domain, 0))
        for value, declared in zip(inputs, other.input, strict=True):
            self._bodies[-1].append(helper.make_node("Identity", [value.name], [declared.name], self._fresh().name))
        self.check_room(size := other.ByteSize())
        self._bytes += size
        self.functions += [one for one in model.functions if one not in self.functions]
        self._constants += other.initializer
        self._bodies[-1] += other.node
        return Value(self, other.output[-1].name)

    def joined(self, parts: Sequence[Any], axis: int = 1) -> Value:
        return self.node("Concat", *parts, axis=axis)

    def body(self, function: Callable[..., Sequence[Value]], takes: Sequence[int], gives: Sequence[int]) -> GraphProto:
        """What `function` does to its arguments, as the body of a Scan or a Loop. The others are element types."""
        arguments = [self._fresh() for _ in takes]
        self._bodies.append([])
        results = [one.Identity() for one in function(*arguments)]
        inputs, outputs = (
            [_described(*pair) for pair in zip(values, kinds, strict=True)]
            for values, kinds in ((arguments, takes), (results, gives))
        )
        return helper.make_graph(self._bodies.pop(), self._fresh().name, inputs, outputs)

    def in_chunks(self, rows: Value, most: int, function: Callable[[Value], Value], width: int) -> Value:
        """`function(rows)`, which has `width` columns, on at most `most` rows at a time."""
        length, columns = rows.Shape(end=1), rows.Shape(start=1)
        chunks = ((length + (most - 1)) / most).Max(1)
        size = ((length + chunks - 1) / chunks).Max(1)
        padded = rows.Pad(self.joined([[0, 0], chunks * size - length, [0]], axis=0))
        body = self.body(lambda chunk: [function(chunk).Reshape([-1, width])], [DOUBLE], [DOUBLE])
        stacked = padded.Reshape(self.joined([chunks, size, columns], axis=0)).Scan(body=body, num_scan_inputs=1)
        return stacked.Reshape([-1, width]).Slice([0], length)

    def finished(self, name: str) -> GraphProto:
        return helper.make_graph(self._bodies[0], name, self._inputs, self._outputs, self._constants)
