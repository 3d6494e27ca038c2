import torch


def strict(model, dynamic=None, **options):
    options |= {"strict": True}
    return torch.compile(model, backend="tosac", fullgraph=True, dynamic=dynamic, options=options)


def same(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-5, check_stride=True)
