"""From a raw table to the rows that an SVM needs: find the columns, read their cells, and encode them."""
