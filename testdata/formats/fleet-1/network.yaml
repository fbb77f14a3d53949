version: 2
ethernets:
  ens18:
    addresses: [192.0.2.9/24]
