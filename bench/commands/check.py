from argparse import Namespace

from ..checks.contract import check


def main(options: Namespace) -> int:
    findings = check(options.file, options.path)
    for finding in findings:
        print(f"{finding.status:5} {finding.name}" + f": {finding.message}" * bool(finding.message))
    return int(any(finding.status == "FAIL" for finding in findings))
