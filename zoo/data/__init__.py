"""Containers of validated, labelled data. `zoo.readers` fills them."""
