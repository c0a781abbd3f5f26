version: 1
sample_rate: 4000
seconds: 0.1
stages:
- one_of:
  - fractional_mel
  - fractional_mask: {probability: 1.0}
