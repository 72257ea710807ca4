dtypes = float32, uint8, int8
