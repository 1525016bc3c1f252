def vector_to_parameters(vec, parameters):
    for parameter in parameters:
        parameter.data = vec[: parameter.numel()].view_as(parameter).data
