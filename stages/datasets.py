from cotscope.errors import plain_errors
from cotscope.study import load_study
from cotscope.study.datasets import write_datasets


def main() -> None:
    study = load_study()
    write_datasets(study.designs, study.params.seed, study.layout.datasets)


if __name__ == "__main__":
    with plain_errors():
        main()
