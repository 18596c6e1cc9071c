import logging
import warnings

from medsr.scans.quiet import quiet_parsers


def test_a_reader_that_finishes_first_leaves_the_others_silent(caplog, recwarn):
    def complain():
        logging.getLogger("pydicom").warning("a name")
        warnings.warn_explicit("a name", UserWarning, "valuerep.py", 1, module="pydicom.valuerep")
        return len(caplog.records), len(recwarn)

    first, second = quiet_parsers(), quiet_parsers()  # as two threads would hold them
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    while_reading = complain()
    second.__exit__(None, None, None)
    assert while_reading == (0, 0)
    assert complain() == (1, 1)
