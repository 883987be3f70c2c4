"""Writing the page."""


def test_a_page_that_cannot_be_written_does_not_cost_the_findings(small):
    result = small.run("audit", "--html", "absent/page.html")
    assert (result.status, result.out[:2], "cannot write" in result.err) == (3, "OK", True)
