"""Say how and where the sides differ, in two more statements over the paired rows.

1. ``sample`` draws some rows of each of the ``differences``, and some of all rows.
2. ``patterns`` and ``candidates`` propose, from those rows alone, how B was made from A and which rows that befell.
3. ``counting`` has the warehouse count each proposal over all rows.
4. ``segments`` keeps the conditions that chance does not account for, and ``wording`` writes the sentences.

``job`` runs these stages. No number that a result shows comes from the sample.
"""
