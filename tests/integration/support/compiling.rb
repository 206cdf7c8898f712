require_relative 'integration_test_case'

module Compiling
  # Builds C sources in tests/targets into the test's folder, and gives the path.
  def compile(name, *arguments)
    output = File.join(folder, name)
    log, status = Open3.capture2e('gcc', '-o', output, *arguments, chdir: IntegrationTestCase::TARGETS)
    assert_predicate status, :success?, log
    output
  end
end
