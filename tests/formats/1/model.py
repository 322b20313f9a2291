def power(theta, z, k):
    if theta["a"] > 3.75:
        raise ValueError("too hot")
    return {"power": 10 + theta["a"] + 4 * theta["b"] * k, "level": theta["a"]}
