"""Why a model fails. Evidence goes into `explanation.explain`, and one ranked list of causes comes out.

To add a cause, give it a rule in `rules.py` and its words in `report/words/causes.py`.
"""
