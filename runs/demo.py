def create_demo(owner: object) -> None:
    raise NotImplementedError
