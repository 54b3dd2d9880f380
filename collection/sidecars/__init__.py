"""A catalogue's rows as files beside the photographs, for photo managers and for trainers."""
