from cotscope.errors import plain_errors
from cotscope.files import find_study
from cotscope.report import write_reports


def main() -> None:
    layout = find_study()
    write_reports(layout.scores, layout.reports)


if __name__ == "__main__":
    with plain_errors():
        main()
