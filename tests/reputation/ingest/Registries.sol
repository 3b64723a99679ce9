// SPDX-License-Identifier: MIT
pragma solidity ^0.8.0;

/// Emits the events of all three ERC-8004 registries on demand. It keeps no state and checks nothing.
contract Registries {
    event Registered(uint256 indexed agent, string uri, address indexed owner);
    event URIUpdated(uint256 indexed agent, string uri, address indexed by);
    event Transfer(address indexed from, address indexed to, uint256 indexed agent);
    event NewFeedback(
        uint256 indexed agent, address indexed client, uint64 index, int128 value, uint8 decimals,
        string indexed tagHash, string tag1, string tag2, string endpoint, string uri, bytes32 digest
    );
    event FeedbackRevoked(uint256 indexed agent, address indexed client, uint64 indexed index);
    event ValidationRequest(address indexed validator, uint256 indexed agent, string uri, bytes32 indexed request);
    event ValidationResponse(
        address indexed validator, uint256 indexed agent, bytes32 indexed request,
        uint8 response, string uri, bytes32 digest, string tag
    );

    function register(uint256 agent, address owner, string memory uri) external {
        emit Transfer(address(0), owner, agent);
        emit Registered(agent, uri, owner);
    }

    function relocate(uint256 agent, string memory uri) external {
        emit URIUpdated(agent, uri, msg.sender);
    }

    function transfer(uint256 agent, address to) external {
        emit Transfer(msg.sender, to, agent);
    }

    function rate(uint256 agent, address client, uint64 index, int128 value, uint8 decimals, bytes memory tag) external {
        emit NewFeedback(
            agent, client, index, value, decimals, string(tag), string(tag), "second", "", "ipfs://file", bytes32(uint256(7))
        );
    }

    function revoke(uint256 agent, address client, uint64 index) external {
        emit FeedbackRevoked(agent, client, index);
    }

    function request(uint256 agent, address validator, bytes32 digest) external {
        emit ValidationRequest(validator, agent, "ipfs://request", digest);
    }

    function respond(uint256 agent, address validator, bytes32 digest, uint8 response) external {
        emit ValidationResponse(validator, agent, digest, response, "ipfs://response", bytes32(0), "audit");
    }

    /// A rating's topics with no data behind them.
    function garble() external {
        bytes32 topic = NewFeedback.selector;
        assembly {
            log4(0, 0, topic, 1, 2, 3)
        }
    }
}
