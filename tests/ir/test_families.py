import pytest

from inspector.ir.families import FAMILIES, Family, Precision, family_of, precision_of
from inspector.ir.schema_table import operator_names

OF_OTHER_LIBRARIES = {"quantize_affine", "dequantize_affine", "choose_qparams_affine", "flex_attention"}


@pytest.mark.parametrize(
    ("kind", "family", "precision"),
    [
        ("prims::convert_element_type", Family.CAST, None),
        ("aten::convolution", Family.CONVOLUTION, None),
        ("aten::convolution_backward", Family.OTHER, None),
        ("mine::conv2d", Family.OTHER, None),
        ("mine::quantize_per_tensor", Family.OTHER, None),
        ("aten::relu_", Family.ACTIVATION, None),
        ("quantized::conv2d_relu", Family.CONVOLUTION, Precision.STATIC),
        ("quantized::conv2d_prepack", Family.PACK, Precision.STATIC),
        ("quantized::linear_dynamic", Family.PRODUCT, Precision.DYNAMIC),
        ("quantized::linear_dynamic_fp16", Family.PRODUCT, Precision.HALF),
        ("quantized_decomposed::dequantize_per_channel", Family.DEQUANTIZE, Precision.STATIC),
    ],
)
def test_a_family_is_looked_up_and_never_guessed(kind, family, precision):
    assert (family_of(kind), precision_of(kind)) == (family, precision)


def test_every_name_in_the_table_is_an_operator():
    known = {name.partition("::")[2] for name in operator_names()}
    assert FAMILIES.keys() - known - OF_OTHER_LIBRARIES == set()
