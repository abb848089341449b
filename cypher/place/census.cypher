RETURN [{{counts}}]
