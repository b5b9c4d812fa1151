def total(items):
    """The price of an order, in cents. Each item is a price and a count."""
    return sum(price * count for price, count in items)
