from hetreg.report.rendering.style import assign_styles


def test_distinct_styles_with_more_methods_than_colors():
    methods = [f"method{index}" for index in range(30)]
    styles = assign_styles([methods], dict.fromkeys(methods, ""))
    assert len(set(styles.values())) == len(methods)


def test_distinct_colors_with_overlapping_studies():
    studies = [[f"m{index}" for index in range(start, start + 13)] for start in (0, 9, 14)]
    styles = assign_styles(studies, {f"m{index}": "" for index in range(27)})
    assert [len({styles[method].color for method in methods}) for methods in studies] == [13] * 3
