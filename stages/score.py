from cotscope.errors import plain_errors
from cotscope.scoring import score_study
from cotscope.study import load_study


def main() -> None:
    study = load_study(stored=True)
    score_study(study, study.layout.scores)


if __name__ == "__main__":
    with plain_errors():
        main()
