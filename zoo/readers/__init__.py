"""From files, as people save them, to the containers in `zoo.data`."""
