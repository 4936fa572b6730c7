"""The neural language model: its network, storage and N-best rescoring."""
