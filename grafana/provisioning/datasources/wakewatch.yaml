apiVersion: 1
datasources:
  - name: wakewatch
    uid: wakewatch
    type: grafana-postgresql-datasource
    access: proxy
    url: postgis:5432
    user: grafana
    isDefault: true
    jsonData:
      database: wakewatch
      sslmode: disable
      postgresVersion: 1500
    secureJsonData:
      password: $GRAFANA_DB_PASSWORD
