name: billing
