- insert:
    - id: crew
      name: dsh-crew-plugin
      config: {}
