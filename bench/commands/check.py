from argparse import Namespace

from ..checks.contract import check


def main(options: Namespace) -> int:
    findings = check(options.file, options.path)
    for finding in findings:
        remark = f": {finding.message}" if finding.message else ""
        print(f"{finding.status:5} {finding.name}{remark}")
    return int(any(finding.status == "FAIL" for finding in findings))
