from tests.processes import output_of, start


def test_an_excess_too_small_to_move_any_coefficient_is_dropped():
    # In a process of its own, since a compiled loop that never ends cannot be interrupted.
    code = """
        import numpy as np
        from margrave.compiled.jit import compiled_sums
        from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, GROUP, LOWER, RIDGE, UPPER
        from margrave.compiled.smo.momentum import _extrapolate
        block, last = np.zeros((FIELDS, 2)), np.zeros((2, 2))
        block[LOWER], block[UPPER], block[BETA], last[BETA] = [-30, -30], [0, 0], [0, -30], [-1e-20, -30]
        compiled_sums(lambda a, b, c: _extrapolate(a, b, 1, c, 0.5))(np.eye(2), block, last)
        print(block[BETA].tolist())
    """
    assert output_of(start(code)) == "[0.0, -30.0]"
