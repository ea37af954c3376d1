from prometheus_client.parser import text_string_to_metric_families


def samples(text):
    """Each value by its name and then its labels' values, in the order of the labels' names."""
    found = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value for sample in found}
