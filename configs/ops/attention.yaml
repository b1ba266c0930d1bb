variables: {in_proj_weight: , in_proj_bias: , out_proj_weight: , out_proj_bias: }
rank: 2
plain: rank(x) == 2
steps:
  - length = shape(x)[-2]
  - all = reshape(linear(x, in_proj_weight, in_proj_bias), shape=[-1, length, 3 * num_heads, shape(x)[-1] // num_heads])
  - all = permute(all, order=[0, 2, 1, 3])
  - parts = [slice(all, dim=1, start=i * num_heads, length=num_heads) for i in range(3)]
  - mixed = scaled_dot_product_attention(parts, causal=causal, dropout=dropout, stream=stream)
  - return linear(reshape(permute(mixed, order=[0, 2, 1, 3]), shape=shape(x)), out_proj_weight, out_proj_bias)
