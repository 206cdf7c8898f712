class Visit; end

kept = []
run(lambda do |_env|
  100.times { kept << Visit.new } # @visit
  [200, {}, [Process.pid.to_s]]
end)
