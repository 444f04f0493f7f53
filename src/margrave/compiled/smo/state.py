"""The layout of a dual problem's state: a matrix with a row for each of these fields, and a column for each variable.

The gradient includes the ridge's term, ridge × β. Columns of padding have bounds of zero.
"""

FIELDS = 6
GRADIENT, BETA, LOWER, UPPER, GROUP, RIDGE = range(FIELDS)
