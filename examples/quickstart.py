"""Train on the handwritten digits that come with scikit-learn, and check the result."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from margrave import SVC, verify

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = SVC(C=10).fit(X_train, y_train)

print(f"test accuracy  {model.score(X_test, y_test):.1%}")
print(f"certificate    {model.certificate_}")
print(f"recomputed     {verify(model, X_train, y_train)}")
