tests:
  - name: each pod gets its own run
    timeline:
      - event: {name: KubePodCrashLooping, labels: {namespace: shop, pod: web-0}}
        expect:
          commands:
            - read the last 50 events of pod/web-0 in namespace shop
            - read the last 50 log lines of pod/web-0, from before the last restart, in namespace shop
            - delete pod/web-0 in namespace shop
      - event: {name: KubePodCrashLooping, labels: {namespace: shop, pod: cart-0}}
        expect: {runs: [crash-loop namespace=shop pod=cart-0]}

  - name: a pod of another namespace is left alone, and people still hear of it
    timeline:
      - event:
          name: KubePodCrashLooping
          severity: critical
          labels: {namespace: kube-system, pod: etcd-0}
        expect: {runs: [], messages: [chat, pager]}
